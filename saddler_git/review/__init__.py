"""The gates of `accept`, the pull request of `pr`, and the HTML page of `report`."""
