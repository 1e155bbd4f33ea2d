"""The spatial maximum-entropy Markov model of Barron and Malik (2010): arrays in, arrays out."""
