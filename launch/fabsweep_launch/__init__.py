"""fabsweep-launch: starts mpirun safely, supervises it, and resumes without lost hosts."""
