"""What takes over the keys for a while: requests, pickers and the pager."""
