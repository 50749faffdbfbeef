"""The flags, and how their text becomes the arguments of the timetable and the sensor."""
