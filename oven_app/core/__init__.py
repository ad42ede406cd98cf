"""What oven cannot work without, and so cannot be switched off."""
