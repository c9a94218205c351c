"""The pinned packages, each installed on first use through its registry's own client."""

import json
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from process import run_command

NPM_INSTALL = ("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")


@dataclass(frozen=True)
class Package(ABC):
    name: str
    version: str
    # A glob for the file that the harness uses, relative to the peers directory.
    file_pattern: str

    @abstractmethod
    def is_installed(self, directory: Path) -> bool: ...

    @abstractmethod
    def install(self, directory: Path) -> None: ...

    def ensure_installed(self, directory: Path) -> Path:
        """Returns the path that matches `file_pattern`."""
        if not self.is_installed(directory):
            print(f"Installing {self.name} {self.version} in {directory}", file=sys.stderr)
            directory.mkdir(parents=True, exist_ok=True)
            self.install(directory)
        for path in directory.glob(self.file_pattern):
            return path
        raise FileNotFoundError(f"{self.name} {self.version} did not install {directory / self.file_pattern}")


class CargoPackage(Package):
    def is_installed(self, directory: Path) -> bool:
        metadata_path = directory / ".crates.toml"
        return metadata_path.exists() and f'"{self.name} {self.version} ' in metadata_path.read_text()

    def install(self, directory: Path) -> None:
        run_command(["cargo", "install", f"{self.name}@{self.version}", "--root", directory])


class NpmPackage(Package):
    def is_installed(self, directory: Path) -> bool:
        metadata_path = directory / "node_modules" / self.name / "package.json"
        return metadata_path.exists() and json.loads(metadata_path.read_bytes())["version"] == self.version

    def install(self, directory: Path) -> None:
        run_command([*NPM_INSTALL, "--save-exact", "--prefix", directory, f"{self.name}@{self.version}"])


class PythonPackage(Package):
    def is_installed(self, directory: Path) -> bool:
        return any(directory.glob(f"venv/lib/*/site-packages/{self.name.replace('-', '_')}-{self.version}.dist-info"))

    def install(self, directory: Path) -> None:
        if not (directory / "venv/bin/pip").exists():
            run_command([sys.executable, "-m", "venv", directory / "venv"])
        run_command(
            [directory / "venv/bin/pip", "install", "--disable-pip-version-check", f"{self.name}=={self.version}"]
        )


# Keyed by the contender names that `--only` accepts.
PEERS: dict[str, Package] = {
    "rmcp-openapi": CargoPackage("rmcp-openapi-server", "0.32.1", "bin/rmcp-openapi-server"),
    # The native executable, because the package's Python launcher would add to the measured time and memory.
    "toolbox": PythonPackage("toolbox-server", "1.15.0", "venv/lib/*/site-packages/toolbox_server/bin/toolbox"),
    "ivotoby": NpmPackage("@ivotoby/openapi-mcp-server", "1.16.1", "node_modules/.bin/openapi-mcp-server"),
    "openapi-mcp-generator": NpmPackage("openapi-mcp-generator", "4.0.1", "node_modules/.bin/openapi-mcp-generator"),
    "fastmcp": PythonPackage("fastmcp", "4.2.12", "venv/bin/python"),
    "dbhub": NpmPackage("@bytebase/dbhub", "2.1.0", "node_modules/.bin/dbhub"),
    "mcp-graphql": NpmPackage("mcp-graphql", "2.0.4", "node_modules/.bin/mcp-graphql"),
    "mcp-remote": NpmPackage("mcp-remote", "0.18.3", "node_modules/.bin/mcp-remote"),
}
GITHUB_DOCUMENT = NpmPackage(
    "@octokit/openapi", "24.0.0", "node_modules/@octokit/openapi/generated/api.github.com.json"
)
