"""A contract for import-linter: no module imports itself, by way of any others."""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, fields, output


class NoCycles(Contract):
    """import-linter's own `acyclic_siblings` judges folders, and those in `core` are by subject."""

    packages = fields.SetField(subfield=fields.ModuleField())

    def check(self, graph, verbose):
        names = [package.name for package in self.packages]
        modules = {*names, *(each for name in names for each in graph.find_descendants(name))}
        imports = {module: graph.find_modules_directly_imported_by(module) for module in modules}
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": reversed(error.args[1])})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["cycle"]))
