"""Finding steps without labels. Arrays in, arrays out; docs/methods.md has the whole."""
