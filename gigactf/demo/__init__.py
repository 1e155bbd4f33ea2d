"""A synthetic stained slide, on which the whole product can be tried with no data at hand."""
