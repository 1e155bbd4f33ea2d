"""Tasks over blocks of images, and the threads or cluster that run them."""
