import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "imported", "contract"),
    [
        ("shared/engine/tally.py", "consumers.inventory", "The engine knows no business"),
        ("shared/engine/tally.py", "shared.ports.stock", "The engine knows no business"),
        ("shared/engine/tally.py", "shared.ports.payments", "The engine knows no business"),
        ("shared/engine/tally.py", "shared.ports.mail", "The engine knows no business"),
        ("shared/spreadsheet.py", "consumers.flow", "Shared code knows no consumer"),
        ("shared/adapters/clock.py", "shared.engine.flow", "Adapters know only the ports and the domain"),
        ("consumers/audit.py", "shared.adapters.clock", "Business code knows no adapter"),
        ("consumers/audit.py", "app.settings", "Imports point one way"),
    ],
)
def test_a_wrong_import_breaks_its_contract(project, module, imported, contract):
    project.write(module, f"{project.read(module)}\nimport {imported}\n")
    assert f"{contract} BROKEN" in project.lint_imports(status=1)
