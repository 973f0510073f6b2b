# Builds and installs the folders of Open MPI 4.1 side by side, where automake would walk them
# one at a time. Every list of folders comes from the generated Makefile.
include Makefile

projects := opal orte ompi
below = $(foreach project,$(projects),$(addprefix $(project)/,$(MCA_$(project)_$(1))))
no_plugins := $(projects:%=MCA_%_FRAMEWORK_COMPONENT_DSO_SUBDIRS=)

# Parts of the three main libraries that link against nothing. mca/rte links against ORTE.
parts := ompi/mpi/c ompi/mpi/tool ompi/datatype opal/util opal/datatype opal/mca/base \
  $(filter-out ompi/mca/rte%, \
    $(call below,FRAMEWORKS_SUBDIRS) $(call below,FRAMEWORK_COMPONENT_STATIC_SUBDIRS))
plugins := $(call below,FRAMEWORK_COMPONENT_DSO_SUBDIRS)
# Bundled projects take longest and need nothing from Open MPI, so they start first.
bundled := $(filter $(addsuffix /%,$(plugins)),opal/mca/pmix/pmix3x/pmix ompi/mca/io/romio321/romio)

# A goal is FOLDER@TARGET. $(1) is the target, and $(2) a pattern that narrows the plug-ins.
goals = $(patsubst %,%@$(1),$(filter $(2),$(plugins)))
common = $(call goals,$(1),$(2)/mca/common/%)
others = $(filter-out $(call common,$(1),$(2)),$(call goals,$(1),$(2)/%))

# libtool links again when it installs, so both targets take the same order.
define order
orte@$(1): opal@$(1)
ompi@$(1): orte@$(1)
$(call common,$(1),opal): opal@$(1)
$(call others,$(1),opal): opal@$(1) $(call common,$(1),opal)
$(call common,$(1),orte): orte@$(1)
$(call others,$(1),orte): orte@$(1) $(call common,$(1),orte)
$(call common,$(1),ompi): ompi@$(1) $(call common,$(1),opal)
$(call others,$(1),ompi): ompi@$(1) $(call common,$(1),opal) $(call common,$(1),ompi)
$(1)-folders: $(projects:%=%@$(1)) $(call goals,$(1),%) config@$(1) contrib@$(1)
endef
$(eval $(call order,all))
$(eval $(call order,install))
$(foreach project,$(projects),$(eval $(project)@all: $(patsubst %,%@all,$(filter $(project)/%,$(parts)))))
# With Fortran, it generates a header that they include.
$(patsubst %,%@all,$(filter ompi/%,$(parts))): ompi/include@all
$(foreach folder,$(bundled),$(eval $(patsubst %/,%,$(dir $(folder)))@all: $(folder)@all))

all-in-waves: $(bundled:%=%@all) all-folders all-am
install-in-waves: install-folders install-am

%@all:
	$(MAKE) -C $* all $(no_plugins)
%@install:
	$(MAKE) -C $* install $(no_plugins)
