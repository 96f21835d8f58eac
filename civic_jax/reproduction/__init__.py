"""The experiments of the civic paper: Tables 3, 7 and 9 and figure 5."""
