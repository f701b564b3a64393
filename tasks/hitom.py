"""Hi-ToM: inspect eval tasks/hitom.py --model MODEL -T method=picture"""

from typing import Any

from inspect_ai import Task, task

from picture_tom import benchmark_task


@task
def hitom(**arguments: Any) -> Task:
    return benchmark_task("hitom", **arguments)
