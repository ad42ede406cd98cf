"""Finding language servers, and speaking their protocols."""
