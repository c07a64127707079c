"""The label formats. A file is read by the first that recognises it, so the most particular come first."""

from segmentation.labels.formats import activitynet, boris, elan, labelstudio, lines, others, result, table, via, vtt

FORMATS = [form.FORMAT for form in (others, result, elan, labelstudio, activitynet, lines, vtt, via, boris, table)]
WRITERS = {form.writer.name: form.writer for form in FORMATS if form.writer}
