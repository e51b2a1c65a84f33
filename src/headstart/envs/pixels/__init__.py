"""Task families whose observations are images."""
