package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	privateFolder = 0o700
	privateFile   = 0o600
	partialPrefix = ".partial-"
)

// directory works through an os.Root, so neither a key nor a symbolic link can lead outside it.
type directory struct{ root *os.Root }

func openDirectory(location string) (Store, error) {
	root, err := os.OpenRoot(location)
	if err != nil {
		return nil, err
	}
	return directory{root}, nil
}

// makeDirectory creates a directory and its missing parents durably.
func makeDirectory(location string) error {
	location = filepath.Clean(location)
	if _, err := os.Stat(location); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(location)
	if parent != location {
		if err := makeDirectory(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(location, privateFolder); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(os.Open(parent))
}

func (d directory) Put(ctx context.Context, key string, content io.ReadSeeker) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	folder := path.Dir(key)
	if err := d.root.MkdirAll(folder, privateFolder); err != nil {
		return err
	}
	partial := path.Join(folder, partialPrefix+rand.Text())
	err := d.write(partial, content)
	if err == nil {
		err = d.root.Rename(partial, key)
	}
	if err != nil {
		_ = d.root.Remove(partial) // it may not exist, and a leftover is harmless
		return err
	}
	// A file is durable only once every folder that leads to it is.
	for ; ; folder = path.Dir(folder) {
		if err := syncFolder(d.root.Open(folder)); err != nil || folder == "." {
			return err
		}
	}
}

func (d directory) write(name string, content io.Reader) error {
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

func syncFolder(folder *os.File, err error) error {
	if err != nil {
		return err
	}
	defer folder.Close()
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	return folder.Sync()
}

func (d directory) Get(_ context.Context, key string) (io.ReadCloser, error) { return d.root.Open(key) }

// lostAndFound lies at the top of a volume, and only root may read it.
const lostAndFound = "lost+found"

func (d directory) Walk(ctx context.Context, folder string, depth int, visit func(File)) error {
	return fs.WalkDir(d.root.FS(), cmp.Or(folder, "."), func(key string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), partialPrefix) {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				visit(File{Key: key, Size: info.Size(), Modified: info.ModTime()})
			}
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case key == lostAndFound || entry.IsDir() && key != "." && strings.Count(key, "/")+1 == depth:
			return fs.SkipDir
		}
		return ctx.Err()
	})
}

func (d directory) Folders(_ context.Context, folder string) (names []string, err error) {
	entries, err := fs.ReadDir(d.root.FS(), cmp.Or(folder, "."))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != lostAndFound {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (d directory) Remove(key string) error {
	if err := d.root.RemoveAll(key); err != nil {
		return err
	}
	_ = d.root.Remove(path.Dir(key)) // this fails unless it is empty
	return nil
}

func (d directory) Close() error { return d.root.Close() }
