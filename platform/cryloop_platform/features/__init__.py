"""Hand-made features of the papers: spectrograms, cepstra and harmonicity."""
