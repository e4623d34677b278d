"""Questions that are answered from stores, without the footage.

- `results` has `Results`, with one method for each question.
- `questions/` computes the answers. A new question is a module there, a method of `Results` and one of the accessor.
- `tracks/` answers from the stored tracks: their table, counts, and the areas behind events.
- `cameras` groups an archive's stores by camera, and `datasets` leads from an xarray dataset back to its store.
- `reader` reads one store. `regions`, `drawings` and `times` interpret the regions, lines and times that users give.

numba, SciPy and Dask take longer to import than a day's tracks take to count. So what needs them is imported late.
"""
