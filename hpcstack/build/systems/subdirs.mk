# Compiles the folders of an automake project side by side, where automake visits them in turn.
# make reads this file after each folder's own Makefile. The usual make then does what is left.
hpcstack_self := $(lastword $(MAKEFILE_LIST))
hpcstack_subdirs := $(filter-out .,$(SUBDIRS))
hpcstack_makefile = $(notdir $(firstword $(wildcard $(1)/GNUmakefile $(1)/makefile $(1)/Makefile)))
hpcstack_canonical = $(subst +,_,$(subst /,_,$(subst -,_,$(subst .,_,$(1)))))

# Fortran must wait for the modules of other folders.
hpcstack_has_fortran = $(filter %.f %.F %.f90 %.F90,$($(1)_SOURCES) $(nodist_$(1)_SOURCES))
hpcstack_in_c = $(foreach each,$(1),$(if $(call hpcstack_has_fortran,$(call hpcstack_canonical,$(each))),,$(each)))
hpcstack_products := $(call hpcstack_in_c,$(LTLIBRARIES) $(LIBRARIES) $(PROGRAMS:$(EXEEXT)=))
hpcstack_objects := $(foreach each,$(hpcstack_products),$($(call hpcstack_canonical,$(each))_OBJECTS))

# A convenience library is only an archive, but libtool needs every library in LIBS to make it.
# configure puts a bundled project's library there. Other real links keep their order.
hpcstack_bundled := $(filter %.la,$(LIBS))
hpcstack_unlinked := $(filter-out $(wildcard $(hpcstack_bundled)),$(hpcstack_bundled))
hpcstack_archives := $(if $(hpcstack_unlinked),,$(filter $(noinst_LTLIBRARIES),$(hpcstack_products)))

hpcstack-sources: $(BUILT_SOURCES) $(hpcstack_subdirs:%=%@sources)
hpcstack-objects: $(hpcstack_subdirs:%=%@objects) $(hpcstack_objects) $(hpcstack_archives)
$(hpcstack_objects): | $(BUILT_SOURCES)
hpcstack-archives:
ifneq ($(hpcstack_unlinked),)
	@$(foreach each,$(hpcstack_unlinked),$(MAKE) -C $(dir $(each)) $(notdir $(each)) &&) \
	  $(MAKE) -f Makefile -f $(hpcstack_self) hpcstack-objects
endif

%@sources:
	@$(MAKE) -C $* -f $(call hpcstack_makefile,$*) -f $(hpcstack_self) hpcstack-sources
%@objects:
	@$(MAKE) -C $* -f $(call hpcstack_makefile,$*) -f $(hpcstack_self) hpcstack-objects
