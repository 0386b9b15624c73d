"""Raw SQL on a project, for tests that look behind the store's methods or damage it."""


def sql(project):
    return project.store._db
