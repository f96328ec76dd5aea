"""Files that ship with Confusion Atlas: example runs, the demo dataset and groupings."""
