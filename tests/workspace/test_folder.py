"""A project's folder."""

from cryloop import Project


def test_a_project_in_a_shared_folder_is_private_and_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o775)
    Project.init(tmp_path, ["a", "b"])
    assert (tmp_path.stat().st_mode & 0o777, (tmp_path / "cryloop.db").stat().st_mode & 0o777) == (
        0o775,
        0o600,
    )
