// Marks a moment at which a test can change the file system. Only test/native/ defines
// SEALRUN_PAUSE_POINTS; in the addon a mark is nothing at all.
#pragma once

#ifdef SEALRUN_PAUSE_POINTS
namespace sealrun {
void Pause(const char* point);
}
#define SEALRUN_PAUSE(point) ::sealrun::Pause(point)
#else
#define SEALRUN_PAUSE(point) static_cast<void>(0)
#endif
