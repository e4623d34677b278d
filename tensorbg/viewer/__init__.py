"""The page of `tensorbg view`: a server on loopback, and the script that asks it questions.

`server` runs it, `routes` guards and answers the requests, and `template/` is the page. The script asks about one day
at a time, so that a month shows its first events as soon as a day does. It does its own filtering and sorting.
"""
