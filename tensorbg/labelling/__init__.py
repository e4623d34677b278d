"""Find out what each tracked object is. `docs/labels.md` is the user's page.

- `labeller` goes through the tracks that have no label, and saves what it finds.
- `views` chooses the frames that show a track best, and cuts the object out of them.
- `detectors` says what a detector is, and `hugging_face` loads one. Only that module needs PyTorch.
"""
