"""`view`: the editor's server, and in `page/` what it shows."""
