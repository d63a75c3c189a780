"""Importing tables: upload, answer questions, look at the preview, apply."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from analysis.tables.templates import TEMPLATES
from trialweb.api.downloads import csv_download
from trialweb.api.import_routes import template_file
from trialweb.dashboard.forms import imports as forms
from trialweb.dashboard.page import TrialPage, submit_form, trial_page
from trialweb.dashboard.views.import_mapping import changed_mappings, mapping_context, questions
from trialweb.imports import services
from trialweb.imports.models import Import, ImportQuerySet
from trialweb.imports.plan import KINDS
from trialweb.trials.roles import Right

LISTED_NOTES = 20
LISTED_EDITS = 100


def _imports(page: TrialPage) -> ImportQuerySet:
    services.require_importer(page.membership)
    return Import.objects.visible_to(page.user).filter(trial=page.trial).select_related("job", "created_by")


@trial_page("import", Right.ENTER)
def import_list(page: TrialPage) -> HttpResponse:
    form = forms.FilesForm(page.posted)
    files = page.request.FILES.getlist("files")
    done = submit_form(
        page.request, form, lambda _: services.start_import(page.user, page.trial, files).get_absolute_url()
    )
    shown = page.paginate(_imports(page).defer("problems", "mappings"))
    return done or page.render("imports/list.html", form=form, shown=shown, templates=TEMPLATES)


@trial_page("import", Right.ENTER)
def import_template(page: TrialPage, template: str) -> HttpResponse:
    if template not in TEMPLATES:
        raise Http404
    return template_file(template)


@trial_page("import", Right.ENTER)
def import_page(page: TrialPage, import_id: int) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)
    preview, blocking = source.preview, [problem for problem in source.problems if problem["blocking"]]
    in_rows = [problem for problem in blocking if problem["rows"]]
    return page.render(
        "imports/detail.html",
        source=source,
        preview=preview,
        # With one workbook, its sheets need not repeat its name.
        file_prefix=f"{source.files[0]['name']}: " if len(source.files) == 1 else "",
        is_open=source.stage == "open",
        counts=[
            (title, preview["counts"][kind])
            for kind, title in KINDS.items()
            if kind in preview.get("counts", {})
        ],
        changed=sum(count["changed"] for count in preview.get("counts", {}).values()),
        changes=preview.get("changes", [])[:LISTED_EDITS],
        questions=questions(source, [problem for problem in blocking if not problem["rows"]]),
        shown=page.paginate(in_rows),
        problem_rows=len({(problem["sheet"], row) for problem in in_rows for row in problem["rows"]}),
        notes=[problem for problem in source.problems if not problem["blocking"]][:LISTED_NOTES],
        **mapping_context(source, page.request.GET),
    )


@trial_page("import", Right.ENTER)
def import_listing(page: TrialPage, import_id: int, listing: str) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)
    file_name = f"import-{source.pk}-{listing}{'-simulated' if page.trial.simulated else ''}"
    if listing == "changes":
        return csv_download(
            file_name,
            ["patient", "what", "before", "after"],
            [*source.preview.get("overturned", []), *source.preview.get("changes", [])],
        )
    if listing != "problems":
        raise Http404
    rows = [
        problem | {"rows": " ".join(map(str, problem["rows"])), "column": problem["column_name"]}
        for problem in source.problems
    ]
    return csv_download(file_name, ["sheet", "rows", "column", "blocking", "message"], rows)


@require_POST
@trial_page(right=Right.ENTER)
def change_mapping(page: TrialPage, import_id: int) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)

    def change(values: dict[str, Any]) -> None:
        services.change_mappings(page.user, source, changed_mappings(source, values, page.request.POST))

    return page.answer(forms.MappingForm(page.posted), change)


@require_POST
@trial_page(right=Right.ENTER)
def exclude_rows(page: TrialPage, import_id: int) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)

    def exclude(values: dict[str, Any]) -> None:
        at_fault = [
            (each["sheet"], row) for each in source.problems if each["blocking"] for row in each["rows"]
        ]
        ticked = set(page.request.POST.getlist("row"))
        if values["job"] != source.job_id:
            raise InputError("The list of problems has changed. Look at it again.")
        rows: dict[str, set[int]] = {}
        for sheet, row in at_fault:
            if values["which"] == "all" or f"{row} {sheet}" in ticked:
                rows.setdefault(sheet, set()).add(row)
        services.exclude_rows(page.user, source, rows, reason=values["reason"])

    return page.answer(forms.ExclusionForm(page.posted), exclude)


@require_POST
@trial_page(right=Right.ENTER)
def restore_rows(page: TrialPage, import_id: int) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)
    return page.answer(
        forms.RestoreForm(page.posted), lambda values: services.restore_rows(page.user, source, **values)
    )


@require_POST
@trial_page(right=Right.ENTER)
def apply_import(page: TrialPage, import_id: int) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)
    return page.answer(
        forms.ApplyForm(page.posted), lambda values: services.request_apply(page.user, source, **values)
    )


@require_POST
@trial_page("import", Right.ENTER)
def discard_import(page: TrialPage, import_id: int) -> HttpResponse:
    source = get_object_or_404(_imports(page), pk=import_id)
    return page.act(
        lambda: services.discard(page.user, source),
        done="The import is discarded, and its files are deleted.",
        then=page.url("imports"),
    )
