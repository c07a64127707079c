"""A trained TSM over whole videos and live streams."""
