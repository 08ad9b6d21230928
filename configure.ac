AC_INIT([fabsweep], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/model/run.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PROG_MKDIR_P
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([sweep],
  [AS_HELP_STRING([--disable-sweep], [build only the readers, which need no MPI or verbs])],
  [], [enable_sweep=yes])
AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])])
AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])

dnl FS_REQUIRE(prefix, pkg-config module, Debian package)
AC_DEFUN([FS_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [],
  [AC_MSG_ERROR([$2 not found: install the package $3])])])

FS_REQUIRE([SQLITE], [sqlite3 >= 3.26], [libsqlite3-dev])
FS_REQUIRE([CAIRO], [cairo >= 1.16 fontconfig], [libcairo2-dev])
FS_REQUIRE([JANSSON], [jansson], [libjansson-dev])
FS_REQUIRE([YAML], [yaml-0.1], [libyaml-dev])
FS_REQUIRE([CGRAPH], [libcgraph], [libgraphviz-dev])
AC_CHECK_HEADER([csv.h], [], [AC_MSG_ERROR([libcsv not found: install the package libcsv-dev])])

AS_IF([test "x$enable_sweep" = xyes], [
  FS_REQUIRE([MPI], [ompi-c], [libopenmpi-dev])
  FS_REQUIRE([IBVERBS], [libibverbs], [libibverbs-dev])
  FS_REQUIRE([RDMACM], [librdmacm], [librdmacm-dev])
  FS_REQUIRE([MNL], [libmnl], [libmnl-dev])
  FS_REQUIRE([HWLOC], [hwloc], [libhwloc-dev])
  FS_REQUIRE([EXPAT], [expat], [libexpat1-dev])
])
AM_CONDITIONAL([SWEEP], [test "x$enable_sweep" = xyes])

dnl FS_WAY_IN(PREFIX, option, pkg-config modules, Debian packages, further test)
AC_DEFUN([FS_WAY_IN], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [build fabsweep-switches without --$2])])
  have_$2=no
  AS_IF([test "x$with_$2" != xno && $5], [PKG_CHECK_MODULES([$1], [$3], [have_$2=yes], [:])])
  AS_CASE([$have_$2:$with_$2],
    [yes:*], [AC_DEFINE([HAVE_$1], [1], [fabsweep-switches has --$2])],
    [no:yes], [AC_MSG_ERROR([--with-$2 needs $4])],
    [no:], [AC_MSG_WARN([fabsweep-switches will have no --$2, which needs $4])])
  AM_CONDITIONAL([$1], [test "x$have_$2" = xyes])])

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
FS_WAY_IN([SNMP], [snmp], [netsnmp], [libsnmp-dev], [true])
FS_WAY_IN([GNMI], [gnmi], [libcurl >= 7.66 libprotobuf-c],
  [libcurl4-openssl-dev libprotobuf-c-dev protobuf-c-compiler], [test -n "$PROTOC_C"])
FS_WAY_IN([INFINIBAND], [infiniband], [libibnetdisc libibmad libibumad],
  [libibnetdisc-dev libibmad-dev libibumad-dev], [true])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
  [have_cmocka=no; AC_MSG_WARN([make check needs the package libcmocka-dev])])
AM_CONDITIONAL([CMOCKA], [test "x$have_cmocka" = xyes])

FS_CFLAGS="-std=c11 -pthread -Wall -Wextra"
AS_IF([test "x$enable_werror" = xyes], [FS_CFLAGS="$FS_CFLAGS -Wconversion -Werror"])
AS_IF([test "x$enable_sanitizers" = xyes],
  [FS_CFLAGS="$FS_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"])
AC_SUBST([FS_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
