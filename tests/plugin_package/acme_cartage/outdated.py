from cartage.core import BatchResult


class Sink:
    def write(self, batch):
        return BatchResult(ok=len(batch))
