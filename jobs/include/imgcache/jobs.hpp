#pragma once

// Jobs work from files to files, as the command's subcommands do, and write the same bytes. Each is a plain
// struct that run() takes: <imgcache/jobs/run.hpp> says what all have in common.

#include <imgcache/jobs/correlation.hpp>
#include <imgcache/jobs/custom.hpp>
#include <imgcache/jobs/extract.hpp>
#include <imgcache/jobs/files.hpp>
#include <imgcache/jobs/match.hpp>
#include <imgcache/jobs/movies.hpp>
#include <imgcache/jobs/particles.hpp>
#include <imgcache/jobs/project.hpp>
#include <imgcache/jobs/register.hpp>
#include <imgcache/jobs/run.hpp>
#include <imgcache/jobs/simulation.hpp>
#include <imgcache/processors.hpp>
