"""Stand-ins for Label Studio."""

from cryloop_labeling.simulated import SimulatedTeam
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.system.files import file_hash


class Silent:
    """Takes tasks and never answers."""

    def pull(self):
        return []

    def push(self, lacking):
        self.lacking = lacking


def simulated_team(project, manifest, error_rates=None):
    truth = {
        file_hash(row.path): project.classes.index(row.label)
        for row in read_source(manifest)[0]
        if row.label
    }
    return SimulatedTeam(project.store, lambda subject: truth.get(subject.recording), error_rates)
