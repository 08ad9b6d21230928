AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir) $(SQLITE_CFLAGS) $(JANSSON_CFLAGS) \
	$(CAIRO_CFLAGS) $(MPI_CFLAGS) $(IBVERBS_CFLAGS) $(RDMACM_CFLAGS) $(MNL_CFLAGS) \
	$(HWLOC_CFLAGS) $(EXPAT_CFLAGS) $(YAML_CFLAGS) $(CGRAPH_CFLAGS) $(CMOCKA_CFLAGS)
# Bounded copies into fixed fields cut long text on purpose.
AM_CFLAGS = $(FS_CFLAGS) -Wno-format-truncation

# libcore needs no MPI, verbs or cairo. libhost reads and drives this machine's ports.
CORE_LIBS = libcore.a $(SQLITE_LIBS) $(JANSSON_LIBS) $(YAML_LIBS) $(CGRAPH_LIBS) -lcsv -lm
HOST_LIBS = libhost.a $(MNL_LIBS) $(HWLOC_LIBS) $(EXPAT_LIBS) -ldl $(CORE_LIBS)
RENDER_LIBS = librender.a $(CAIRO_LIBS) $(CORE_LIBS)
UNIT_LIBS = $(CMOCKA_LIBS) $(CORE_LIBS)

# Turns a file into a list of C bytes: `$(EMBED) file > file.inc`.
EMBED = $(SHELL) $(srcdir)/scripts/embed

ARFLAGS = cr
noinst_LIBRARIES = libcore.a librender.a
if SWEEP
noinst_LIBRARIES += libhost.a
endif
libcore_a_SOURCES =
libhost_a_SOURCES =
librender_a_SOURCES =
bin_PROGRAMS =
bin_SCRIPTS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = scripts/embed

include src/base/local.am
include src/text/local.am
include src/model/local.am
include src/store/local.am
include src/topology/local.am
include src/plan/local.am
include src/evidence/local.am
include src/verdict/local.am
include src/present/local.am
include src/probe/local.am
include src/diagnose/local.am
include src/formats/local.am
include src/history/local.am
include src/standing/local.am
include src/rails/local.am
include src/gpu/local.am
include src/engine/local.am
include src/tcp/local.am
include src/cli/local.am
include verbs/local.am
include mpi/local.am
include render/local.am
include cordon/local.am
include launch/local.am
include man/local.am
include src/switches/local.am
include completion/local.am
include tests/package/local.am
include tests/local.am
include tests/sim/local.am
