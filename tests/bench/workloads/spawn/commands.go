package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	results := make([]int, size)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for item := int(taken.Add(1)); item <= size; item = int(taken.Add(1)) {
				var stdout, stderr bytes.Buffer
				command := exec.Command("/bin/true")
				command.Stdout, command.Stderr = &stdout, &stderr
				if command.Run() == nil && stdout.Len()+stderr.Len() == 0 {
					results[item-1] = 1
				}
			}
		}()
	}
	workers.Wait()

	total := 0
	for _, result := range results {
		total += result
	}
	fmt.Println(total)
}
