#pragma once
#include <cstdlib>
#include <chrono>
#include <cstdio>
inline void tick(const char* what) { static const auto t0 = std::chrono::steady_clock::now(); if (std::getenv("TICK")) std::fprintf(stderr, "%s %.2f; ", what, std::chrono::duration<double>(std::chrono::steady_clock::now() - t0).count()); }
inline void lap(int i) { static double t[10]; static auto last = std::chrono::steady_clock::now(); auto now = std::chrono::steady_clock::now(); if (i >= 0) t[i] += std::chrono::duration<double>(now - last).count(); else if (std::getenv("TICK")) for (double x : t) std::fprintf(stderr, "L%.2f;", x); last = now; }
inline double knob(const char* name, double otherwise) { const char* t = std::getenv(name); return t ? std::atof(t) : otherwise; }
