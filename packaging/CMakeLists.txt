install(FILES unspool.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME unspool)
install(FILES unspool.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _unspool)
install(FILES unspool.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES unspool-agent.service DESTINATION lib/systemd/system)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC)

# The pages are made from the tool's own help, so it must run here.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT man1/unspool.1
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/write-man-pages $<TARGET_FILE:unspool_tool> man1
    DEPENDS unspool_tool write-man-pages
    VERBATIM)
  add_custom_target(unspool_man_pages ALL DEPENDS man1/unspool.1)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 TYPE MAN)
endif()

# The tarball's toolchain names a folder with the libraries that the tool loads, and the terms of all that it links.
if(UNSPOOL_BUNDLE)
  install(DIRECTORY ${UNSPOOL_BUNDLE}/lib/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool)
  install(DIRECTORY ${UNSPOOL_BUNDLE}/third-party TYPE DOC)
  install(FILES third-party.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party RENAME README.md)
  set_target_properties(unspool_tool PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/unspool)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
else()
  set(CPACK_GENERATOR DEB)
endif()

set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The unspool maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The tool loads these only when it needs them, so dpkg cannot see that it does.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, libcurl3-gnutls | libcurl4, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "qemu-user")
include(CPack)
