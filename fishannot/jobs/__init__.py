"""Long work, as generators that yield progress. The command line runs them itself; the window, in a child process."""
