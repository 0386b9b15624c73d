"""Label Studio Community: its server, its labelling page, and the queue kept in it."""
