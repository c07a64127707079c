"""The label formats. A file is read by the first that recognises it, so the most particular come first."""

from segmentation.labels.formats import activitynet, boris, elan, labelstudio, lines, others, result, table, via, vtt

FORMATS = (
    others.FORMAT,
    result.FORMAT,
    elan.FORMAT,
    labelstudio.FORMAT,
    activitynet.FORMAT,
    lines.FORMAT,
    vtt.FORMAT,
    via.FORMAT,
    boris.FORMAT,
    table.FORMAT,
)
WRITERS = {form.writer.name: form.writer for form in FORMATS if form.writer}
