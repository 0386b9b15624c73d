"""The machine: files, threads, devices and clusters. It knows nothing of audio or learning."""
