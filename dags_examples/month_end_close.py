"""Close the books in the night after each month's last working day.

Hour 25 is 01:00 the next morning. The run still belongs to the last working day, and so to the old month, even when
that morning is a Saturday or the first of the new month.

JPTO has the days of Tokyo's banks. On JP, the country's calendar, December would end on the 31st, when they are closed.
"""

import pendulum
from airflow.sdk import DAG, task

from airflow_business_calendar import CalendarTimetable, business_date, business_period

with DAG(
    dag_id="month_end_close",
    schedule=CalendarTimetable("JPTO", hour=25, rules=["last_business_day_of_month"]),
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"),
):

    @task
    def close_books(**context):
        month, posting_date = business_period(context), business_date(context)
        print(f"Closing {month.start} to {month.end}, posted on {posting_date}")
        return {"from": str(month.start), "to": str(month.end), "posted": str(posting_date)}

    close_books()
