"""Style sheets and scripts of the Confusion Atlas dashboard."""
