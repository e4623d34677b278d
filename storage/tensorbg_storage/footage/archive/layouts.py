"""The ways in which recorders and cameras name their files. `docs/recorders.md` and tests are made from this table."""

from typing import Literal, NamedTuple


class Layout(NamedTuple):
    """How one kind of recorder names its files.

    Every example starts at 14:05:09 on 14 March 2026 in Berlin, which is 13:05:09 UTC.

    `pattern` is a regular expression for the end of a path without its extension. In it, `{Y}`, `{y}`, `{m}`, `{d}`,
    `{H}`, `{M}` and `{S}` stand for the fields of `strptime`, and `{e}` for seconds since 1970. A layout needs no
    pattern if the general rules of `stamps.py` are sure of it.
    """

    recorder: str
    example: str
    pattern: str = ""
    time: Literal["local", "UTC", "zone in the name", "metadata"] = "local"


LAYOUTS = (
    Layout("Amcrest, Dahua", "2026-03-14/001/dav/14/14.05.09-14.10.00[M][0@0][0].dav"),
    Layout("Amcrest, Dahua: exports", "NVR_ch1_main_20260314140509_20260314141000.dav"),
    Layout(
        "Amcrest, Dahua: snapshots",
        "2026-03-14/001/jpg/14/05/09[M][0@0][0].jpg",
        r"{Y}-{m}-{d}/(?:\d+/jpg|pic_\d+)/{H}/{M}[/.]{S}(?:\[[^/]*)?",
    ),
    Layout("Arlo", "1773493509000.mp4", time="zone in the name"),
    Layout("Axis", "20260314/14/20260314_140509_1A2B_ACCC8E000001/20260314_14/20260314_140509_3C4D.mkv"),
    Layout("Blink: blinkpy", "front-door-2026-03-14t13-05-09-00-00.mp4", r"{Y}-{m}-{d}t{H}-{M}-{S}-00-00", "UTC"),
    Layout(
        "Blink: USB drive",
        "26-03/26-03-14/13-05-09_FrontDoor_001.mp4",
        r"\d\d-\d\d/{y}-{m}-{d}/{H}-{M}-{S}_[^/]+_\d{3}",
        "UTC",
    ),
    Layout("Blue Iris", "Gate.20260314_130509Z.mp4", time="zone in the name"),
    Layout("Browning, Bushnell, Reconyx and other cards", "DCIM/100MEDIA/IMAG0001.MP4", time="metadata"),
    Layout("CamHi", "20260314/record000/A260314_140509_140524.264", r"/[AP]{y}{m}{d}_{H}{M}{S}_\d{6}"),
    Layout("CamHi: snapshots", "20260314/images/A26031414050900.jpg", r"/[AP]{y}{m}{d}{H}{M}{S}\d\d"),
    Layout("Dashcams", "2026_0314_140509_001F.MP4"),
    Layout("Dashcams: short year", "FILE260314-140509F.MP4", r"/(?:FILE|EMER|EVEN|PARK){y}{m}{d}-{H}{M}{S}[^/]*"),
    Layout("DJI", "DCIM/DJI_001/DJI_20260314140509_0001_D.MP4"),
    Layout("Eufy", "T8410P0000000001_20260314140509.mp4"),
    Layout("Foscam", "record/20260314/20260314_140000/MDalarm_20260314_140509.avi"),
    Layout(
        "Frigate",
        "recordings/2026-03-14/13/gate/05.09.mp4",
        r"(?:recordings|frigate)/{Y}-{m}[-/]{d}/{H}/[^/]+/{M}\.{S}",
        "UTC",
    ),
    Layout("Frigate: clips", "clips/gate-1773493509.000000-a1b2c3.mp4", time="zone in the name"),
    Layout("GoPro", "DCIM/100GOPRO/GH010155.MP4", r"/G[HXLP]\d{6}", "metadata"),
    Layout("Hikvision", "192.0.2.64_01_20260314140509000_MOTION_DETECTION.mp4"),
    Layout("Loggers that count in hexadecimal", "69B55D05.MP4", time="zone in the name"),
    Layout("Motion", "01-20260314140509-00.jpg"),
    Layout("motionEye", "2026-03-14/14-05-09.mp4"),
    Layout("Nest: Home Assistant", "1773493509-camera_motion.mp4", time="zone in the name"),
    Layout("Nextbase", "DCIM/VIDEO/260314_140509_001_FH.MP4", r"/{y}{m}{d}_{H}{M}{S}_\d{3}_[FR][HL]"),
    Layout("OpenNVR", "cam-1/2026-03-14/14/05-09-000000.mp4", r"{Y}-{m}-{d}/{H}/{M}-{S}-(?P<f>\d{6})"),
    Layout("Phones: Android", "VID_20260314_140509.mp4"),
    Layout("Phones: iPhone", "DCIM/100APPLE/IMG_0001.MOV", time="metadata"),
    Layout("Phones: Pixel", "PXL_20260314_130509000.mp4", r"/PXL_{Y}{m}{d}_{H}{M}{S}(?P<f>\d{3})[^/]*", "UTC"),
    Layout(
        "Reolink",
        "Mp4Record/2026-03-14/RecM02_20260314_140509_140524_6D28808_1A468F9.mp4",
        r"/Rec[MS]\w\w_(?:DST)?{Y}{m}{d}_{H}{M}{S}_\d{6}[^/]*",
    ),
    Layout(
        "Reolink: downloads",
        "0120260314140509.mp4",
        r"(?<![\d.])(?:0\d\d?|[13]\d|2[1-9]|\d){Y}{m}{d}{H}{M}{S}(?:[-_]\d{1,6})?",
    ),
    Layout("Ring: Home Assistant, ring-doorbell", "Front Door_2026-03-14 13:05:09+00:00.mp4", time="zone in the name"),
    Layout("Shinobi", "2026-03-14T14-05-09.mp4"),
    Layout("Sony camcorders", "PRIVATE/M4ROOT/CLIP/C0001.MP4", time="metadata"),
    Layout("Synology", "20260314PM/Gate-20260314-140509-1773493509000-1.mp4", time="zone in the name"),
    Layout("Tapo", "20260314_140509_tp00001.mp4"),
    Layout("Tesla", "SentryClips/2026-03-14_14-15-20/2026-03-14_14-05-09-front.mp4"),
    Layout("UniFi Protect", "Front Door - 3-14-2026, 2.05.09pm.mp4"),
    Layout("UniFi Protect: downloader", "Gate (a1b2) - 2026-03-14 - 08.05.09-0500.mp4", time="zone in the name"),
    Layout(
        "Uniview",
        "2026-03-14/192.0.2.13_1_S14-05-09E14-05-24.mp4",
        r"{Y}-?{m}-?{d}/[^/]*_S{H}-{M}-{S}E\d\d-\d\d-\d\d",
    ),
    Layout("Wyze", "record/20260314/14/05.mp4", r"/{Y}{m}{d}/{H}/{M}"),
    Layout("Xiaomi", "2026031414/05M09S_1773493509.mp4", r"/\d\dM\d\dS_{e}", "zone in the name"),
    Layout("Yi", "record/2026Y03M14D14H/05M09S60.mp4", r"{Y}Y{m}M{d}D{H}H/(?:E\d)?{M}M{S}S\d*"),
    Layout(
        "ZoneMinder", "1/2026-03-14/1207/1207-video.mp4", r"\d{4}-\d\d-\d\d/\d+/\d+-(?:video[.\w]*|capture)", "metadata"
    ),
    Layout(
        "ZoneMinder: deep",
        "5/26/03/14/14/05/09/4023-video.mp4",
        r"/{y}/{m}/{d}/{H}/{M}/{S}/\d+-(?:video[.\w]*|capture)",
    ),
)
