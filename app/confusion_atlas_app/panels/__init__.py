"""The parts of the page that the server builds. Each takes the library and the view, and returns components."""
