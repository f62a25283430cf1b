"""Teaching the tracker's linking score, from simulated schools or from tracks that a person corrected."""
