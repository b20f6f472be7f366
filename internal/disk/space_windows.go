package disk

import "golang.org/x/sys/windows"

// Measure returns the space of the file system that holds dir, or the zero Space if it cannot tell.
func Measure(dir string) Space {
	var free, total uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil || windows.GetDiskFreeSpaceEx(name, &free, &total, nil) != nil {
		return Space{}
	}
	return Space{Free: int64(free), Total: int64(total)}
}
