"""Files that are known and not read. Each is refused by name, with what to bring instead."""

import re

from segmentation.labels.format import Format, LabelFile, NotLabels, Reading

_AS_TABLE = "a CSV with the columns video, label, start_s and end_s"
_BY_SUFFIX = {
    "boris": ("a BORIS project", "Observations > Export events > aggregated events, as CSV"),
    "textgrid": ("a Praat TextGrid", "it as .eaf, after importing it into ELAN"),
    "anvil": ("an ANVIL file", _AS_TABLE),
    "ass": ("a subtitle file", "WebVTT or SRT"),
    **dict.fromkeys(["pkl", "pickle", "pt", "pth", "joblib"], ("a pickle, which can run code when opened", _AS_TABLE)),
    **dict.fromkeys(["npy", "npz", "mat", "h5", "hdf5"], ("a file of arrays", "text with a label on each line")),
    **dict.fromkeys(["doc", "docx", "pdf", "numbers"], ("a document", _AS_TABLE)),
    "zip": ("an archive", "its files, unpacked into a folder"),
}
_BY_START = {
    rb"<annotations>\s*<version>": ("CVAT's XML", _AS_TABLE),
    rb'"behaviors_conf"|"project_format_version"': _BY_SUFFIX["boris"],
    rb'^[^\n]*"?annotation_id"?,[^\n]*lead_time': ("Label Studio's CSV", "its JSON"),
}


def _known(file: LabelFile) -> tuple[str, str] | None:
    by_start = (known for pattern, known in _BY_START.items() if re.search(pattern, file.data[:4096]))
    known = _BY_SUFFIX.get(file.suffix) or next(by_start, None)
    if not known and file.suffix == "xml" and b"<ANNOTATION_DOCUMENT" not in file.data[:4096]:
        return "XML that is not ELAN's", _AS_TABLE
    return known


def _refuse(file: LabelFile) -> Reading:
    what, instead = _known(file) or ("", "")
    raise NotLabels(f"{file.where} is {what}, and is not read; export {instead}")


FORMAT = Format(_known, _refuse)
