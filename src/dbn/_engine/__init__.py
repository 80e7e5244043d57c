"""The bridge to the native core: layers, jobs and threads."""
