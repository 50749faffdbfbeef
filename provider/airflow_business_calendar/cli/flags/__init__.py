"""The flags, and how their text becomes the arguments of a timetable and a feed."""
