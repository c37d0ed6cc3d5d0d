"""Running the scenarios on many versions: which cells there are, running each, and keeping what it found."""
