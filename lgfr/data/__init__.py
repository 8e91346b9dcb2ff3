"""Reading, cleaning, filtering and splitting reviews."""
