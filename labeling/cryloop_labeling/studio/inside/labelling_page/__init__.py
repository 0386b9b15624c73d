"""The annotator's page: a Django app inside Label Studio, on its accounts, tasks and annotations.

`question` reads a project's labelling config, `answers` converts to and from Label Studio's
results, `serving` hands out tasks, and `views` joins them to the browser's code in `scripts/`.
"""
