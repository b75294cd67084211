package dump

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var extensions = []string{".json", ".jsonl", ".ndjson", ".yaml", ".yml"}

// FilesIn lists the dump files in and below a folder, by their extensions. Hidden ones are passed over.
func FilesIn(folder string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", folder, err)
		case path != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains(extensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))):
			files = append(files, filepath.Join(folder, path))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		return nil, fmt.Errorf("%s: the folder has no %s files; %w", folder, strings.Join(extensions, ", "), ErrNotADump)
	}
	return files, err
}

// ReadFile is Read for a named file.
func ReadFile(ctx context.Context, path string, sink Sink) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return fmt.Errorf("%s: %w", path, errFileSize)
	}
	return Read(ctx, path, file, sink)
}
