"""The hand-set constants of the look-ahead method, in the order in which a frame meets them.

The scorer was trained on evidence that these constants shaped. After changing one, train it again (`training/`).
Levels are those of 8-bit video. A cell is a square of pixels, and half-size features have a point for 2x2 cells.
"""

BLACK, WHITE, GREY = 16, 235, 128  # the range of Y, and the value of Cb and Cr that has no colour

# Cells
LINES = 270  # a frame has roughly this many rows of cells, so a size in cells is the same share of any frame
MOST_LINES = 330  # the limit for small frames, where one more pixel in a cell is a large step

# The schedule of samples
BEFORE, WITHIN, AFTER = 32, 16, 16  # samples before a window, in it and after it
SAMPLES = BEFORE + WITHIN + AFTER
STILL_SECONDS = 60  # the default time after which a stopped object is background
STILL_SHARE = 0.75  # that time spans at most this share of the samples before a window, so passers-by may hide it
USUAL_SECONDS = 2.0  # the least time between samples: closer ones cost more decoding, and show the same objects
NEIGHBOUR_SECONDS = 1 / 8  # a frame is compared with the frames this long before and after it
MOST_NEIGHBOUR_FRAMES = 8  # a limit on that gap, because the frames in it are held in memory

# Skipping frames
PROBE_SECONDS = 1 / 5  # frames at most this far apart are judged in full, so nothing that stays so long is missed
MOST_PROBE_FRAMES = 12  # a limit on that distance, because the frames in it are held in memory
PROBE_MARGIN = 2  # blocks around a probe's objects, which they may reach before the next probe
GLANCE_CELLS = 2  # between the pixels that are looked at in a frame which is skipped
SUDDEN_CHANGE = 24  # levels by which 2x2 of those pixels must differ from both probes for the frame to be judged

# Camera shake
SHAKE_REACH = 12  # half-size points; a larger shift is a new view
SHAKE_FINE_REACH = 2  # cells that are searched around the half-size answer
LANDMARKS, FEWEST_LANDMARKS = 600, 16
CLEAR_RISE = 4  # levels across a landmark; a smaller rise may be noise
LEAST_AGREEMENT = 0.4  # the share of landmarks that must confirm a shift
LEAST_BENEFIT = 0.1  # a large object fits some shift by chance, but hardly better than it fits no shift

# Illumination
LIGHT_BLOCK = 8  # cells on the side of a block that has one gain
DARK = 8  # levels added to both sides of a ratio, so that noise does not dominate it near black
FLAT = 2  # the squared gradient under which a block has no pattern
SAME_PATTERN = 0.6  # the correlation of gradients from which two patterns begin to count as the same
LEAST_WEIGHT = 0.02  # every block counts this much, so that a picture with no pattern still has an answer
TONE_SCALES = 48.0, 24.0, 12.0, 6.0, 4.0  # levels of error that are tolerated in each round of fitting the tone line
TONE_PRIOR = 30  # squared levels; where the scene has one brightness only, this makes the change a plain gain
TINT = 40  # levels of chroma that count as much as doubling the light
LIGHT_STEP = 0.08  # the gain may change this much from block to block; a larger step is the edge of an object
LIGHT_ROUNDS = 8
LEAST_GAIN = 0.6  # a darker picture is brightened no more than this gain implies, since its noise is no smaller

# Changes of scene
SHORTEST_SCENE = 3  # samples; with fewer, objects cannot be told from the scene
LASTING = 3  # samples that are compared on each side of a change
LONGEST_CHANGE = 3  # spacings that the change itself may take
COLOURED = 2  # levels of Cb and Cr together from which a cell has colour
INFRARED_SHARE, DAYLIGHT_SHARE = 0.1, 0.6  # of coloured cells: infrared pictures have less, and daylight ones more
EXPOSURE_STEP = 1.7  # past this ratio, noise and contrast differ too much for one model
CHANGE_FACTOR = 2.5  # a block has changed if it differs by this many times its usual variation
LEAST_TONE = 10  # levels; a keyframe redraws fine texture, but changes mean colours by less
LEAST_CHANGED, MOSTLY_CHANGED = 0.2, 0.85  # shares of the picture: less is never a new scene, and more always is

# Choosing the samples that show the scene
PATCH_BLOCK = 4  # cells on the side of a block. A patch is a block with its eight neighbours
COLOUR_WEIGHTS = 1, 2, 2  # of Y, Cb and Cr in a difference of colours
PATCH_WEIGHTS = 0.5, 2, 2, 1, 1  # of the half-size features; Y counts least, because light changes it most
PATTERN_TOLERANCE = 0.15  # patterned patches match less tightly, by this share of their texture
FLAT_WORTH = 0.03  # plain patches often match by chance, so such a match is worth little
LEAST_PATCH_NOISE = 3  # levels; encoders repeat still patches exactly, but the light is never quite the same twice
OUTLINE_DIFFERENCES = 12, 40  # levels above twice the noise; the second parts an object from its soft shade
STEADY_MATCHES = 0.3  # a patch is steady if its matches with other samples add up to this
OWNERSHIP = 0.2  # how much stronger the edges along an outline must be in one picture, from 0 to 1
CHANCE_EDGES = 500  # levels of edge, added up along an outline, that prove nothing
OUTLINE_SWEEPS = 2
UNEVEN_LIGHT = 0.04  # if the gains of the blocks vary by more, patches are matched again after undoing the light
TENSOR_SIGMA, TENSOR_EPSILON = 3, 50  # on half-size points, so a tensor spans about three blocks
SAME_TEXTURE = 0.5  # Log-Euclidean distance
TYPICAL_TEXTURE = 1.5  # times the median distance

# The colour of each cell
LUMA_NOISE, CHROMA_NOISE = 2.75, 1.6  # levels; the least standard deviations
LIGHT_NOISE = 0.05  # a share of the colour itself, for what passers-by do to the light around them
WIDE = 3  # the wide brightness is the mean within this many cells
WIDE_LIMIT = 8  # standard deviations; the wide brightness counts no further, or it would fatten bright objects
OUTLIER = 3.5  # standard deviations
SMALL_OUTLIER, SMALL_AREA = 2.4, 64  # the same for the mean of nine cells, in components of up to so many cells
FIT_ROUNDS = 2
FEWEST_KEPT = 3  # samples of a cell

# Choosing the blocks to score
SCORE_BLOCK = 16  # cells on the side of a block that is scored or skipped as a whole
GROUP = 4  # cells on the side of a group, whose excess is added up
USUAL_SQUARE = 3  # a cell's excess is its squared distance from the background, less this
LEAST_EXCESS = 24  # of a group: one cell at 5.2 standard deviations, four at 3, or all sixteen at 2.1

# The evidence
MEMORY_SAMPLES = 24  # at most this many samples are searched for a cell's colour
MATCH_NOISE = 2  # levels; a sample must match by this much more, so that noise alone matches nothing
SWAY = 2  # cells by which the scene may have moved

# The mask
SCORE_UNIT = 16  # the score for one unit of log-odds
OUTLINE_COST = 6  # the cut's cost for one cell of outline, in units of score
MIN_SIZE = 4  # pixels; the default `min_size`, or two cells if that is more
FAINT = 12  # levels of contrast at which a pixel's own brightness has half of its weight on an outline
PIXEL_WEIGHT = 0.95  # under 1, so that no pixel differs from all the cells around it
