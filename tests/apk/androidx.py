"""Empty stand-ins for the androidx.test classes that Robolectric reports to."""

from pathlib import Path

_LIFECYCLE, _INTENT = "androidx.test.runner.lifecycle", "androidx.test.runner.intent"
_INTERNAL = "androidx.test.internal.runner"

_DECLARATIONS = {
    _LIFECYCLE: [
        "enum Stage { PRE_ON_CREATE, CREATED, STARTED, RESUMED, PAUSED, STOPPED, RESTARTED, "
        "DESTROYED }",
        "enum ApplicationStage { PRE_ON_CREATE, CREATED }",
        "interface ActivityLifecycleMonitor {}",
        "interface ApplicationLifecycleMonitor {}",
        "class ActivityLifecycleMonitorRegistry { "
        "public static void registerInstance(ActivityLifecycleMonitor monitor) {} }",
        "class ApplicationLifecycleMonitorRegistry { "
        "public static void registerInstance(ApplicationLifecycleMonitor monitor) {} }",
    ],
    _INTENT: [
        "interface IntentMonitor {}",
        "class IntentMonitorRegistry { public static void registerInstance(IntentMonitor m) {} }",
        "class IntentStubberRegistry { public static boolean isLoaded() { return false; } }",
    ],
    f"{_INTERNAL}.lifecycle": [
        f"class ActivityLifecycleMonitorImpl implements {_LIFECYCLE}.ActivityLifecycleMonitor {{ "
        f"public void signalLifecycleChange({_LIFECYCLE}.Stage s, android.app.Activity a) {{}} }}",
        "class ApplicationLifecycleMonitorImpl "
        f"implements {_LIFECYCLE}.ApplicationLifecycleMonitor {{ public void "
        "signalLifecycleChange(android.app.Application application, "
        f"{_LIFECYCLE}.ApplicationStage stage) {{}} }}",
    ],
    f"{_INTERNAL}.intent": [
        f"class IntentMonitorImpl implements {_INTENT}.IntentMonitor {{ "
        "public void signalIntent(android.content.Intent intent) {} }",
    ],
    "androidx.test.platform.app": [
        "class InstrumentationRegistry { static android.app.Instrumentation current; "
        "public static android.app.Instrumentation getInstrumentation() { return current; } "
        "public static void registerInstance(android.app.Instrumentation i, android.os.Bundle b) "
        "{ current = i; } }",
    ],
}


def write_sources(folder: Path) -> list[Path]:
    folder.mkdir()
    files = []
    for package, declarations in _DECLARATIONS.items():
        for declaration in declarations:
            files.append(folder / f"{declaration.split()[1]}.java")
            files[-1].write_text(f"package {package}; public {declaration}", encoding="utf-8")
    return files
