"""The table of methods. A new one is a file with a `Method` subclass and a line here."""

from tagmend.errors import TagmendError
from tagmend_train.methods import label_graph, mend, mpvae, plain, rfhnn
from tagmend_train.methods.base import Method

METHODS: dict[str, type[Method]] = {
    "mend": mend.Mend,
    "mllsc": plain.MLLSC,
    "rfhnn": rfhnn.RFHNN,
    "bce": plain.BCE,
    "focal": plain.Focal,
    "asl": plain.ASL,
    "hill": plain.Hill,
    "splc": plain.SPLC,
    "mpvae": mpvae.MPVAE,
    "chnn": label_graph.CHNN,
    "mlgcn": label_graph.MLGCN,
}


def find_method(name: str) -> type[Method]:
    if name not in METHODS:
        raise TagmendError(f"There is no method {name!r}. Use one of: {', '.join(METHODS)}.")
    return METHODS[name]
